plait_find_package(ZLIB zlib1g-dev zlib zlib)

add_executable(fashion_mnist fashion_mnist.cc idx_file.cc)
target_link_libraries(fashion_mnist PRIVATE plait::plait ZLIB::ZLIB)

add_executable(poisson poisson.cc)
target_link_libraries(poisson PRIVATE plait::plait)
