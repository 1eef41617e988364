taskloop_test(common_test LINK taskloop_common)
