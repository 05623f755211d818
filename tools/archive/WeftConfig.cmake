cmake_policy(VERSION 4.4)

if(TARGET Weft::weft)
  return()
endif()

file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}/../../.." _weft_prefix)
add_library(Weft::weft SHARED IMPORTED)
set_target_properties(Weft::weft PROPERTIES
  IMPORTED_LOCATION "${_weft_prefix}/lib/libweft.so"
  INTERFACE_COMPILE_FEATURES cxx_std_23
  INTERFACE_INCLUDE_DIRECTORIES "${_weft_prefix}/include"
  # A process has one libstdc++, and the system's may be older than Weft's.
  INTERFACE_LINK_LIBRARIES "${_weft_prefix}/lib/libstdc++.so.6")
unset(_weft_prefix)
