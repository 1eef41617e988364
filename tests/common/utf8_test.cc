#include "common/utf8.h"

#include <random>

#include <google/protobuf/stubs/common.h>
#include <gtest/gtest.h>

namespace taskloop {
namespace {

TEST(Utf8, KeepsValidText) { EXPECT_EQ(ValidUtf8("aé€😀"), "aé€😀"); }

TEST(Utf8, CutsBetweenCharacters) {
  EXPECT_EQ(ValidUtf8("a€b", 3), "a");
  EXPECT_EQ(ValidUtf8("a€b", 4), "a€");
  EXPECT_EQ(ValidUtf8("a\xFF", 3), "a");
}

TEST(Utf8, ReplacesEachBadByte) {
  EXPECT_EQ(ValidUtf8("caf\xE9!"), "caf�!");
  EXPECT_EQ(ValidUtf8("\xE2\x82"), "��");            // Cut short.
  EXPECT_EQ(ValidUtf8("\xC0\x80"), "��");            // Longer than it need be.
  EXPECT_EQ(ValidUtf8("\xED\xA0\x80"), "���");       // A surrogate.
  EXPECT_EQ(ValidUtf8("\xF4\x90\x80\x80"), "����");  // Past U+10FFFF.
}

TEST(Utf8, AgreesWithProtobufOnRandomBytes) {
  using google::protobuf::internal::IsStructurallyValidUTF8;
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    std::string bytes(1 + random() % 4, '\0');
    for (char& byte : bytes) byte = static_cast<char>(0x70 + random() % 0x90);
    ASSERT_TRUE(IsStructurallyValidUTF8(ValidUtf8(bytes)));
    ASSERT_EQ(ValidUtf8(bytes) == bytes, IsStructurallyValidUTF8(bytes));
  }
}

}  // namespace
}  // namespace taskloop
