taskloop_test(core_test LINK taskloop_core spdlog::spdlog)

# cost_test.cc counts the calls to operator new, to its aligned form, and to eventfd_write.
target_link_options(core_test PRIVATE
  LINKER:--wrap=_Znwm,--wrap=_ZnwmSt11align_val_t,--wrap=eventfd_write)
