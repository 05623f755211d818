cmake_minimum_required(VERSION 4.4)
project(consumer CXX)

find_package(Weft REQUIRED)
add_executable(train train.cc)
target_link_libraries(train PRIVATE Weft::weft)
