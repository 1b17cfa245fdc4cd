#!/bin/sh
# `build` builds it, with the flags that follow, and `test` runs the tests.
if [ "$1" = test ]; then exec ctest --test-dir build --timeout 10; fi

# CMake copies the fixtures as it configures, and never removes a copy.
rm -rf build/tests/inputs build/tests/json-patch-tests
cmake -S . -B build -G Ninja -DENABLE_CJSON_UTILS=On -DENABLE_CUSTOM_COMPILER_FLAGS=Off \
    -DCMAKE_C_FLAGS="-g $2" >/dev/null
ninja -C build >/dev/null
