#!/bin/sh
# CMake copies the fixtures as it configures, and never removes a copy.
rm -rf build/tests/inputs build/tests/json-patch-tests
cmake -S . -B build -G Ninja -DENABLE_CJSON_UTILS=On -DENABLE_CUSTOM_COMPILER_FLAGS=Off \
    -DCMAKE_C_FLAGS='-g -O2' >/dev/null
ninja -C build >/dev/null
ctest --test-dir build --timeout 10
