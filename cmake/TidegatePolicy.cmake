# tidegate_add_policy(NAME SOURCE...) builds NAME.so, exporting only its descriptor. With any more
# exported, a host that loads libraries globally could mix two versions' functions.
function(tidegate_add_policy name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE tidegate::headers)
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic)
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden INSTALL_RPATH "")
endfunction()
