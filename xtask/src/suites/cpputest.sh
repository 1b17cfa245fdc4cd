#!/bin/sh
# `build` builds it, with the flags that follow, and `test` runs the tests.
if [ "$1" = test ]; then exec ctest --test-dir build --timeout 5; fi

# The step that links it also lists its tests, and CMake would write over that list.
rm -f build/tests/CppUTest/CppUTestTests
cmake -S . -B build -G Ninja -DEXTENSIONS=OFF -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-g1 $2" >/dev/null
ninja -C build >/dev/null
# Its program ends with 0 even if a check has failed.
list=build/tests/CppUTest/CTestTestfile.cmake
judges=$(sed -n 's/^ADD_TEST(\([^ ]*\) .*/set_tests_properties(\1 PROPERTIES FAIL_REGULAR_EXPRESSION "Errors [(]")/p' $list)
echo "$judges" >> $list
