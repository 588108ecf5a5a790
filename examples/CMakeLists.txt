canter_require(CLI11 CLI11::CLI11 https://github.com/CLIUtils/CLI11.git v2.5.0)

function(canter_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

canter_example(ppo_cartpole canter::core CLI11::CLI11)
canter_example(sharing_modes canter::core CLI11::CLI11)
canter_example(own_env canter::core)
canter_example(own_loop canter::core)
