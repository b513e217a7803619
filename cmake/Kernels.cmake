# Compiles the kernels once for each instruction set; cpp/engine/dispatch.cpp picks one at run time.

set(kernel_sources cpp/engine/variant.cpp cpp/masks/masks.cpp cpp/stream/stream.cpp)
# The C library only streams, and is half the size without the kernels for whole signals.
if(SKBUILD)
  list(APPEND kernel_sources
    cpp/blocking/blocking.cpp
    cpp/echo/echo.cpp
    cpp/health/health.cpp
    cpp/spatial/beamformers.cpp
    cpp/spatial/filters.cpp
    cpp/talkers/talkers.cpp
    cpp/transforms/transforms.cpp)
  add_compile_definitions(FARFIELD_WHOLE_SIGNALS)
endif()

set(flags_baseline "")
set(flags_avx2 -mavx2 -mfma)
# GCC 12 takes the placeholder operands in its own AVX-512 headers for uninitialised variables.
set(flags_avx512 -mavx512f -mavx512dq -mavx512bw -mavx2 -mfma
  -Wno-uninitialized -Wno-maybe-uninitialized)

set(default_variants baseline)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64"
   AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND default_variants avx2 avx512)
endif()
set(FARFIELD_VARIANTS "${default_variants}" CACHE STRING "Instruction sets to compile kernels for")
list(LENGTH FARFIELD_VARIANTS variant_count)

add_library(farfield_dispatch OBJECT cpp/engine/dispatch.cpp cpp/numerics/parallel.cpp)
target_include_directories(farfield_dispatch PRIVATE cpp)
set(kernel_objects $<TARGET_OBJECTS:farfield_dispatch>)

foreach(variant IN LISTS FARFIELD_VARIANTS)
  set(target farfield_${variant})
  set(entry farfield_engine_${variant})
  add_library(${target} OBJECT ${kernel_sources})
  set_target_properties(${target} PROPERTIES ${compiled_together})
  target_include_directories(${target} PRIVATE cpp)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE FARFIELD_ENTRY=${entry} EIGEN_MPL2_ONLY)
  target_compile_options(${target} PRIVATE ${flags_${variant}} -ffp-contract=fast -fno-math-errno
    -Wno-ignored-attributes $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
  if(CMAKE_SIZEOF_VOID_P EQUAL 4 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # It warns of matrices with 2^27 rows, which would not fit the address space.
    target_compile_options(${target} PRIVATE -Wno-aggressive-loop-optimizations)
  endif()
  target_compile_definitions(farfield_dispatch PRIVATE FARFIELD_HAS_${variant})

  if(variant_count EQUAL 1)
    list(APPEND kernel_objects $<TARGET_OBJECTS:${target}>)
    continue()
  endif()
  # The linker keeps one copy of each inline function, and an AVX copy would crash an older
  # processor. So each variant is linked on its own and all its symbols but one are made local.
  target_compile_options(${target} PRIVATE -fno-gnu-unique -fno-lto)
  set(sealed "${CMAKE_CURRENT_BINARY_DIR}/${target}_sealed.o")
  add_custom_command(OUTPUT "${sealed}"
    COMMAND "${CMAKE_LINKER}" -r --force-group-allocation -o "${sealed}" $<TARGET_OBJECTS:${target}>
    COMMAND "${CMAKE_OBJCOPY}" --keep-global-symbol=${entry}
      --keep-global-symbol=DW.ref.__gxx_personality_v0 "${sealed}"
    DEPENDS ${target} $<TARGET_OBJECTS:${target}>
    COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND kernel_objects "${sealed}")
  list(APPEND sealed_objects "${sealed}")
endforeach()

# Without this, Make would seal a variant for each target that links it, and perhaps at once.
add_custom_target(farfield_kernels DEPENDS ${sealed_objects})

function(farfield_link_kernels target)
  add_dependencies(${target} farfield_kernels)
  target_sources(${target} PRIVATE ${kernel_objects})
  target_include_directories(${target} PRIVATE cpp)
  target_link_libraries(${target} PRIVATE Threads::Threads)
endfunction()
