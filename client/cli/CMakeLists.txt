add_subdirectory(text)

taskloop_program(taskloop LINK taskloop_cli_text taskloop_client taskloop_process CLI11::CLI11
                               absl::cleanup OpenSSL::Crypto)
# Every file includes the API's messages, which take longer to parse than the file itself.
set_target_properties(taskloop PROPERTIES UNITY_BUILD ON)
