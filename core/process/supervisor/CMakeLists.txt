taskloop_program(taskloop-supervisor)
target_sources(taskloop-supervisor PRIVATE ../time_slice.cc)
# Whatever it loads, a sanitizer above all, would count towards each command's peak memory.
target_compile_options(taskloop-supervisor PRIVATE -fno-sanitize=all)
target_link_options(taskloop-supervisor PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc)
