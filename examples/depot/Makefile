CXXFLAGS = -g -Wall -Wextra -Werror -MD -fPIC -I/usr/include/postgresql
JDK = $(dir $(realpath $(shell command -v javac)))..

all: build/loader build/libbridge.so

build/libbridge.so: bridge/bridge.cpp
	@mkdir -p build
	$(CXX) $(CXXFLAGS) -I$(JDK)/include -I$(JDK)/include/linux -shared $< -o $@ -lpq

build/loader: build/main.o build/libpricing.so
	$(CXX) $< -o $@ -Lbuild -lpricing -lpq -lsqlite3 -Wl,-rpath,'$$ORIGIN'

build/libpricing.so: build/pricing.o
	$(CXX) -shared $< -o $@

build/%.o: loader/%.cpp
	@mkdir -p build
	$(CXX) $(CXXFLAGS) -c $< -o $@

-include build/main.d build/pricing.d
