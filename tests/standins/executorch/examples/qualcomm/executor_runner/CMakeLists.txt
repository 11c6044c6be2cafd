add_executable(qnn_executor_runner qnn_executor_runner.c)
target_link_libraries(qnn_executor_runner qnn_executorch_backend executorch etdump gflags)
set_target_properties(qnn_executor_runner PROPERTIES LINK_FLAGS "-Wl,-rpath='$ORIGIN'")
