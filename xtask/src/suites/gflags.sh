#!/bin/sh
# `build` builds it, with the flags that follow, and `test` runs the tests.
if [ "$1" = test ]; then exec ctest --test-dir build --timeout 5; fi

cmake -S . -B build -G Ninja -DBUILD_TESTING=ON -DBUILD_CONFIG_TESTS=OFF -DBUILD_NC_TESTS=OFF \
    -DBUILD_gflags_LIB=OFF -DREGISTER_INSTALL_PREFIX=OFF -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-g1 $2" >/dev/null
ninja -C build >/dev/null
