taskloop_program(core_bench LINK taskloop_process benchmark::benchmark_main fmt::fmt)
