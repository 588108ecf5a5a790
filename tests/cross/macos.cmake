# Zig carries Clang and macOS's own headers. tests/cross/run makes these programs of it.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER zig-cc)
set(CMAKE_CXX_COMPILER zig-c++)
find_program(CMAKE_AR zig-ar)
find_program(CMAKE_RANLIB zig-ranlib)
find_program(CMAKE_INSTALL_NAME_TOOL true) # nothing is installed
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_FIND_ROOT_PATH /no-such-folder)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
