#include <list>

#include "testing.h"

namespace {

TEST(Tuple, IsBuiltFromAListARangeOrArguments) {
  for (const pt::Tuple& tuple :
       {pt::Tuple("t", {1, 2}), pt::Tuple("t", std::list{1, 2}), pt::Tuple::of("t", 1, 2)}) {
    EXPECT_EQ(tuple[1].get<pt::Scalar>(), 2);
    EXPECT_THROW(tuple[2], pt::IndexError);
  }
}

TEST(Tuple, SurvivesAFieldThatThrows) {
  struct Throwing {
    operator pt::Value() const { throw std::runtime_error("no"); }
  };
  const pt::Array x = pt::ones({1});
  EXPECT_THROW(pt::Tuple::of("t", x, Throwing()), std::runtime_error);
  EXPECT_EQ(x.handle().use_count(), 1);
}

TEST(Value, TuplesHaveTagsAndCheckedFields) {
  const pt::Tuple tuple("point", {1, "two", pt::ones({3})});
  EXPECT_EQ(tuple.tag(), "point");
  EXPECT_EQ(tuple[1].get<std::string>(), "two");
  EXPECT_EQ(pt::arrays_of(tuple).size(), 1);
  EXPECT_THROW(tuple[3], pt::IndexError);
  EXPECT_THROW(tuple[0].get<Array>(), pt::TypeError);
}

TEST(Value, DeepNestingIsFreedWithoutRecursion) {
  pt::Value value;
  for (int i = 0; i < 1'000'000; ++i) value = pt::Tuple("list", {value});
  EXPECT_THROW(pt::arrays_of(value), pt::ValueError);
}

TEST(Registry, PassesFunctionsAsValues) {
  pt::register_function("call", [](const pt::Tuple& given) {
    return given[0].get<pt::Function>()(pt::Tuple::of("tuple", given[1]));
  });
  const pt::Value first = pt::Value::of_function([](const pt::Tuple& given) { return given[0]; });
  EXPECT_EQ(pt::call_function("call", pt::Tuple::of("tuple", first, "text")).get<std::string>(),
            "text");
  pt::unregister_function("call");
  EXPECT_THROW(pt::unregister_function("call"), pt::ValueError);
}

}  // namespace
