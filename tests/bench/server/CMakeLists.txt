if(TASKLOOP_GRPC)
  taskloop_program(server_load LINK taskloop_client taskloop_core absl::flags absl::flags_parse)
endif()
