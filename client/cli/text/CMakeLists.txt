# What the CLI reads and writes as text. It calls no server and links no gRPC.
taskloop_library(taskloop_cli_text LINK taskloop_common taskloop_cron taskloop_messages)
