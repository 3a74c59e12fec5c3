// What is particular to the C++ forms of the array functions. The Python tests check their values.

#include <filesystem>
#include <sstream>

#include "ir/backend.h"
#include "testing.h"

TEST(Subscript, ArraysAndMasksReadAndWrite) {
  const Array x = pt::arange(6).reshape({2, 3});
  const Array columns = pt::asarray({2, 0});
  EXPECT_EQ(numbers(x[{1, columns}]), (Numbers{5, 3}));
  x[{pt::ellipsis, columns}] += 10;
  x[x > 12] = -1;
  EXPECT_EQ(numbers(x), (Numbers{10, 1, 12, -1, 4, -1}));

  Array picked = x[x < 0];
  picked += 1;  // A named result is a copy.
  EXPECT_EQ(x.sum().item<int>(), 25);
}

TEST(Subscript, ResultsPassThroughTransforms) {
  const auto second = pt::compile([](const auto& x) { return x[1]; });
  EXPECT_EQ(second(pt::arange(6).reshape({2, 3})[1]).item<int>(), 4);
  EXPECT_EQ(numbers(pt::grad(second)(pt::ones({3}))), (Numbers{0, 1, 0}));
}

TEST(Span, IsChecked) {
  const Array x = pt::zeros({2, 3});
  x.span<float>()[4] = 7;
  EXPECT_EQ(x[1].span<const float>()[1], 7);
  EXPECT_THROW(x.span<double>(), pt::TypeError);
  EXPECT_THROW(pt::matrix_transpose(x).span<float>(), pt::ShapeError);
}

TEST(Span, WritesThroughOneAreNeverMissed) {
  const Array w = pt::ones({2, 2});
  const std::span<float> elements = w.span<float>();
  const auto f = pt::compile([&](const Array& x) { return pt::matmul(x, w); });
  f(pt::ones({1, 2}));
  elements[0] = 5;
  EXPECT_EQ(numbers(f(pt::ones({1, 2}))), (Numbers{6, 2}));
}

TEST(FromMemory, CallsTheDeleterOnce) {
  std::array elements{1, 2, 3};
  int deletions = 0;
  {
    const Array tail =
        pt::from_memory(elements.data(), {3}, [&](int*) { ++deletions; })[pt::Slice{1}];
    tail *= 2;
    EXPECT_EQ(deletions, 0);
  }
  EXPECT_EQ(deletions, 1);
  EXPECT_EQ(elements[2], 6);
}

TEST(Elements, EveryDTypeHasACppType) {
  using namespace std::complex_literals;
  EXPECT_EQ((pt::asarray({1.0 + 2i}) * 1i).item<std::complex<double>>(), -2.0 + 1i);
  EXPECT_EQ(pt::full({2}, 0.5, pt::float16).to_vector<pt::Float16>()[1], 0.5F);
  EXPECT_EQ(pt::asarray(std::vector{true, false}).to_vector<bool>(), (std::vector{true, false}));
  EXPECT_EQ(pt::Float16(1) + pt::Float16(2), 3);
}

TEST(Printing, GoesToStreams) {
  std::ostringstream text;
  text << pt::eye(2) / 3;
  EXPECT_EQ(text.str(), "[[0.33333334 0.        ]\n [0.         0.33333334]]");
  EXPECT_EQ(to_string(pt::ones({1}) / 3, {.precision = 2}), "[0.33]");
}

TEST(DefaultFloat, HasAScope) {
  {
    const pt::DefaultFloatScope scope(pt::float64);
    EXPECT_EQ(pt::random::uniform({2}).dtype(), pt::float64);
  }
  EXPECT_EQ(pt::zeros({2}).dtype(), pt::float32);
}

TEST(Linalg, IsAComponentOfItsOwn) {
  const auto [values, vectors] = pt::linalg::eigh(pt::asarray({{2.0, 1.0}, {1.0, 2.0}}));
  EXPECT_TRUE(pt::allclose(values, pt::asarray({1.0, 3.0})));
  EXPECT_TRUE(pt::allclose(pt::fft::irfft(pt::fft::rfft(vectors)), vectors));
}

TEST(Workspace, ALoopAsksForMemoryOnlyOnItsFirstPass) {
  Array kept;
  {
    const pt::Workspace workspace;
    std::int64_t after_first_pass = 0;
    for (int pass = 0; pass < 3; ++pass) {
      std::vector<Array> arrays;  // More than the caches keep outside a workspace.
      for (int i = 0; i < 3000; ++i) arrays.push_back(pt::full({i % 2 == 0 ? 10 : 2000}, pass));
      if (pass == 0) after_first_pass = pt::memory_stats().system_allocations;
      if (pass == 2) kept = arrays.back();
    }
    EXPECT_EQ(pt::memory_stats().system_allocations, after_first_pass);
  }
  pt::release_cached_memory();
  EXPECT_EQ(kept.sum().item<int>(), 4000);
}

TEST(Path, IsTextOrAStandardPath) {
  const std::filesystem::path file = std::filesystem::path(testing::TempDir()) / u8"größe.npy";
  pt::save(file, pt::arange(3));
  EXPECT_EQ(numbers(pt::load(file.string())), (Numbers{0, 1, 2}));
  EXPECT_EQ(numbers(pt::load(file.c_str())), (Numbers{0, 1, 2}));
  EXPECT_TRUE(std::filesystem::remove(file));
}

// A model asks for this only where it is quick, but it must be exact for any weights.
TEST(ByteProduct, NeverSaturates) {
  const Array a = pt::full({7, 8}, 255, pt::uint8);
  const Array b = pt::full({8, 20}, -128, pt::int8);
  const Array c = pt::zeros({7, 20}, pt::int32);
  const auto buffer = [](auto elements) {
    return pt::Buffer{std::as_writable_bytes(elements).data()};
  };
  pt::backend_of(pt::cpu).run(
      pt::primitive::Matmul{}, std::array{&a.type(), &b.type()}, c.type(),
      std::array{buffer(a.span<std::uint8_t>()), buffer(b.span<std::int8_t>()),
                 buffer(c.span<std::int32_t>())});
  EXPECT_EQ(numbers(c), Numbers(140, 8 * 255 * -128));
}
