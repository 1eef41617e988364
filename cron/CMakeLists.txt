taskloop_library(taskloop_cron LINK taskloop_common OpenSSL::Crypto)
