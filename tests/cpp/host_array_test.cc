#include <system_error>
#include <unordered_set>

#include "testing.h"

using pt::HostArray;
using pt::Shape;

TEST(HostArray, IsBuiltFromSizesOrNestedLists) {
  EXPECT_EQ(HostArray<int>(Shape{2, 1}), (HostArray<int>{{0}, {0}}));
  EXPECT_EQ(HostArray<int>(Shape{2}, 7), (HostArray<int>{7, 7}));
  const HostArray<int> deep{{{{1, 2}, {3, 4}}}, {{{5, 6}, {7, 8}}}};
  EXPECT_EQ(deep.shape(), (Shape{2, 1, 2, 2}));
  EXPECT_EQ(deep(1, 0, 1, 0), 7);
  EXPECT_THROW((HostArray<int>{{1, 2}, {3}, {4, 5, 6}}), pt::ShapeError);
  EXPECT_THROW(HostArray<int>(Shape{-2, -3}), pt::ShapeError);
}

TEST(HostArray, LiteralsConvertToNarrowFloats) {
  const HostArray<pt::BFloat16> x{{1.0, 0.1}, {2.5F, 3}};
  EXPECT_EQ(x.shape(), (Shape{2, 2}));
  EXPECT_EQ(x(0, 1), 0.10009765625F);
  EXPECT_EQ(to_string(x), "[[1., 0.1],\n [2.5, 3.]]");
}

TEST(HostArray, IndicesAreChecked) {
  HostArray<int> x(Shape{2, 3});
  x(std::array<std::int64_t, 2>{1, 2}) = 5;
  EXPECT_EQ(x(1, 2), 5);
  EXPECT_THROW(x(2, 0), pt::IndexError);
  EXPECT_THROW(x(0, -1), pt::IndexError);
  EXPECT_THROW(x(0), pt::IndexError);
}

TEST(HostArray, ElementsThatOwnMemoryAreIndependent) {
  const std::string text(40, 'x');
  HostArray<std::string> original{{text, "b", "c"}, {"d", "e", "f"}};
  const HostArray<std::string> copy = original;
  const auto part = original.slice({0, 0}, {2, 1});
  const auto flipped = original.transposed();
  original(0, 0)[0] = 'y';
  EXPECT_EQ(copy(0, 0), text);
  EXPECT_EQ(to_string(part), "[[" + text + "],\n [d]]");
  EXPECT_EQ(flipped(0, 0), text);
  EXPECT_EQ(flipped(2, 1), "f");
  const std::string* elements = original.data();
  EXPECT_EQ(HostArray<std::string>(std::move(original)).data(), elements);
}

TEST(HostArray, HoldsStructs) {
  struct Point {
    int x;
    int y;
  };
  HostArray<Point> points(Shape{2, 2});
  points.each([](auto index, Point& point) {
    point = {static_cast<int>(index[0]), static_cast<int>(index[1])};
  });
  EXPECT_EQ(points(1, 0).x, 1);
  EXPECT_EQ(points(1, 0).y, 0);
}

TEST(HostArray, EachStopsAtTheFirstError) {
  const HostArray<int> x{{1, -2}, {-3, 4}};
  int visited = 0;
  const auto check = [&](auto, int value) {
    ++visited;
    return value < 0 ? std::make_error_code(std::errc::invalid_argument) : std::error_code();
  };
  EXPECT_EQ(x.each_until_error(check), std::errc::invalid_argument);
  EXPECT_EQ(visited, 2);
  EXPECT_FALSE(x.slice({0, 0}, {1, 1}).each_until_error(check));
}

TEST(HostArray, Fills) {
  HostArray<int> x(Shape{5});
  x.fill_sequence(3);
  EXPECT_EQ(x, (HostArray<int>{3, 4, 5, 6, 7}));
  x.fill_repeating_sequence(1, 2);
  EXPECT_EQ(x, (HostArray<int>{1, 2, 1, 2, 1}));
  x.fill_multiples(4);
  EXPECT_EQ(x, (HostArray<int>{0, 4, 8, 12, 16}));
  EXPECT_THROW(x.fill_from(std::vector{1, 2}), pt::ShapeError);
  x.fill_from({5, 4, 3, 2, 1});
  EXPECT_EQ(x(4), 1);
  x.fill_uniform(8, 9);
  EXPECT_EQ(x, HostArray<int>(Shape{5}, 8));
  x.fill_boolean(1.0);
  EXPECT_EQ(x, HostArray<int>(Shape{5}, 1));

  HostArray<float> noise(Shape{9});
  noise.fill_normal(1, 2, 42);
  EXPECT_EQ(numbers(noise.as_array()),
            numbers(pt::random::normal({9}, 1, 2, pt::float32, pt::random::key(42))));
}

TEST(HostArray, UpdatesReshapesAndHashes) {
  HostArray<int> x(Shape{3, 4});
  EXPECT_THROW(x.update_slice({{1, 2}, {3, 4}}, {0, 3}), pt::IndexError);
  EXPECT_EQ(x, HostArray<int>(Shape{3, 4}));
  x.update_slice({{1, 2}, {3, 4}}, {1, 2});
  HostArray<int> wide = x;
  wide.reshape({2, 6});
  EXPECT_EQ(wide, (HostArray<int>{{0, 0, 0, 0, 0, 0}, {1, 2, 0, 0, 3, 4}}));
  EXPECT_THROW(wide.reshape({5}), pt::ShapeError);
  EXPECT_EQ((std::unordered_set{x, wide, x}).size(), 2);
}

TEST(HostArray, SharesMemoryWithArray) {
  Array x = HostArray<float>{1, 2}.as_array();
  auto host = HostArray<float>::from_array(x);
  host(0) = 5;
  EXPECT_EQ(numbers(x), (Numbers{5, 2}));
  x = Array();
  EXPECT_EQ(host(1), 2);
}
