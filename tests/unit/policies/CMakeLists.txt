set(FORGED_POLICY_DIR ${CMAKE_CURRENT_BINARY_DIR} PARENT_SCOPE)
add_custom_target(forged_policies)

# forge_policy(NAME SOURCE [DEFINITION...]) builds what install_policy("NAME", ...) copies.
function(forge_policy name source)
  tidegate_add_policy(forged_${name} ${source})
  target_compile_definitions(forged_${name} PRIVATE ${ARGN})
  set_target_properties(forged_${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(forged_policies forged_${name})
endfunction()

forge_policy(puppet puppet.c)
forge_policy(fallback fallback.c)
forge_policy(no_policy no_policy.c)
forge_policy(signpost_1 signpost.c VERSION=1)
forge_policy(signpost_2 signpost.c VERSION=2)
forge_policy(tally_1 tally.c TALLY_VERSION=1)
forge_policy(tally_2 tally.c TALLY_VERSION=2)
forge_policy(tally_3 tally.c TALLY_VERSION=3)

forge_policy(tally_nodelete tally.c TALLY_VERSION=4)
target_link_options(forged_tally_nodelete PRIVATE LINKER:-z,nodelete)

forge_policy(tally_exposed tally.c TALLY_VERSION=5)
set_target_properties(forged_tally_exposed PROPERTIES C_VISIBILITY_PRESET default)
