CXXFLAGS = -g -Wall -Wextra -Werror -MD -fPIC -I/usr/include/postgresql

build/loader: build/main.o build/libpricing.so
	$(CXX) $< -o $@ -Lbuild -lpricing -lpq -lsqlite3 -Wl,-rpath,'$$ORIGIN'

build/libpricing.so: build/pricing.o
	$(CXX) -shared $< -o $@

build/%.o: loader/%.cpp
	@mkdir -p build
	$(CXX) $(CXXFLAGS) -c $< -o $@

-include build/main.d build/pricing.d
