if(TARGET Weft::weft)
  return()
endif()

get_filename_component(_weft_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(Weft::weft SHARED IMPORTED)
set_target_properties(Weft::weft PROPERTIES
  IMPORTED_LOCATION "${_weft_prefix}/lib/libweft.so"
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_weft_prefix}/include"
  # A process has one libstdc++, and the compiler's own may be older than Weft's.
  INTERFACE_LINK_LIBRARIES "${_weft_prefix}/lib/libstdc++.so.6")
unset(_weft_prefix)
