cmake_minimum_required(VERSION 3.16)
project(app NONE)
enable_testing()

find_program(IBWRAP ibwrap REQUIRED)
add_test(NAME uses_verbs
  COMMAND ${IBWRAP} --require verbs --junit ibwrap.xml mpirun --hostfile hosts -np 2 ./app
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
# 91 means "could not be proved". Remove this line to make that a failure too.
set_tests_properties(uses_verbs PROPERTIES SKIP_RETURN_CODE 91)
