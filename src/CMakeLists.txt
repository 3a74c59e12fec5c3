if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_link_options(LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc ${PROJECT_SOURCE_DIR}/capi/*.cc)
list(FILTER sources EXCLUDE REGEX "/src/(linalg|backend/cuda|distributed/(mpi|nccl))/")
add_library(plait ${sources})
add_library(plait::plait ALIAS plait)

target_compile_features(plait PUBLIC cxx_std_20)
target_include_directories(plait
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(plait PRIVATE hwy::hwy hwy::hwy_contrib TBB::tbb fmt::fmt
  nlohmann_json::nlohmann_json plait::protozero plait::libzip ${CMAKE_DL_LIBS})
target_compile_definitions(plait PRIVATE PLAIT_BUILDING PLAIT_VERSION="${PROJECT_VERSION}")
# Integers wrap, and a multiply-add is fused only where the source asks for one.
target_compile_options(plait PRIVATE -fwrapv -ffp-contract=off -fno-math-errno -fno-trapping-math)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Calls within the library are direct.
  target_compile_options(plait PRIVATE -fno-semantic-interposition -fno-plt)
  target_link_options(plait PRIVATE LINKER:-Bsymbolic-functions)
endif()

file(GLOB simd_sources CONFIGURE_DEPENDS backend/cpu/simd/*.cc)
set_source_files_properties(${simd_sources} PROPERTIES COMPILE_DEFINITIONS ${plait_simd_targets})
plait_join_by_folder(plait ${sources})
# Highway includes each of its files once for each target, and the rules open the namespace of the primitives.
set_source_files_properties(${simd_sources} ops/batching_rules.cc ops/gradient_rules.cc ops/tangent_rules.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# These loops are unrolled by hand, and -O3 would only multiply their code.
set(maps float_loops.cc double_loops.cc compound_loops.cc)
set(unrolled ${maps} vector_loops.cc product_loops.cc window_loops.cc winograd_loops.cc)
list(TRANSFORM maps PREPEND backend/cpu/simd/)
list(TRANSFORM unrolled PREPEND backend/cpu/simd/)
set_property(SOURCE ${unrolled} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
# On x86, GCC interleaves independent chains of instructions only if it is asked to.
set_property(SOURCE ${maps} APPEND PROPERTY
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

if(PLAIT_SANITIZE STREQUAL "thread")
  set_property(SOURCE core/parallel.cc PROPERTY COMPILE_OPTIONS -fno-sanitize=thread)
endif()

# From 2.35 on, glibc has vector forms of the rarely used maths functions on x86-64.
include(CheckLibraryExists)
check_library_exists(mvec _ZGVeN16v_acoshf "" PLAIT_HAS_LIBMVEC)
if(PLAIT_HAS_LIBMVEC)
  target_compile_definitions(plait PRIVATE PLAIT_LIBMVEC)
  target_link_libraries(plait PRIVATE mvec)
endif()

if(PLAIT_CUDA AND BUILD_SHARED_LIBS)
  add_subdirectory(backend/cuda)
endif()
if(PLAIT_MPI AND BUILD_SHARED_LIBS)
  add_subdirectory(distributed)
endif()
if(PLAIT_LINALG)
  add_subdirectory(linalg)
endif()
