#include "base/properties.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/testing.h"

namespace kelek {
namespace {

using namespace std::string_view_literals;
using Values = std::map<std::string, std::string>;

Values Parse(std::string_view text) {
  Values values;
  for (const auto& [key, property] : Must(ParseProperties(text, "f"))) values[key] = property.value;
  return values;
}

TEST(Properties, TakesEachSeparatorAndLineEnding) {
  EXPECT_EQ(
      Parse("a=1\nb : 2\rc 3\r\n\t d\ne==5 \nf\\ g\\:=6\na=last"),
      (Values{{"a", "last"}, {"b", "2"}, {"c", "3"}, {"d", ""}, {"e", "=5 "}, {"f g:", "6"}}));
}

TEST(Properties, CommentsStartOnlyAtTheStartOfAnEntry) {
  EXPECT_EQ(Parse("# one \\\na=1 # kept\n  ! two\nb=x\\\n  # data\n"),
            (Values{{"a", "1 # kept"}, {"b", "x# data"}}));
}

TEST(Properties, AnOddNumberOfBackslashesJoinsLines) {
  EXPECT_EQ(Parse("a=1,\\\r\n   2\nb=x\\\\\nc=y\\\n\nd=z\\"),
            (Values{{"a", "1,2"}, {"b", "x\\"}, {"c", "y"}, {"d", "z"}}));
}

TEST(Properties, UnderstandsEscapes) {
  EXPECT_EQ(Parse(R"(a=P\://h\:1\t\q\u00e9\ud83d\ude00)"), (Values{{"a", "P://h:1\tqé😀"}}));
}

TEST(Properties, EveryEncodingGivesTheSameText) {
  for (const std::string_view bytes : {"a=é"sv, "\xef\xbb\xbf\x61=é"sv, "a=\xe9"sv,
                                       "\xff\xfe\x61\0=\0\xe9\0"sv, "\xfe\xff\0\x61\0=\0\xe9"sv}) {
    EXPECT_EQ(Parse(bytes), (Values{{"a", "é"}}));
  }
}

TEST(Properties, ErrorsNameTheFileLineAndKey) {
  EXPECT_EQ(ErrorOf(ParseProperties("a=1\\\n2\r\n\nlog.dirs=C:\\users", "f")),
            "f:4: log.dirs: \\u needs four hex digits; write \\\\ for a backslash");
  EXPECT_THAT(ErrorOf(ParseProperties("a=\\ud83d", "f")), testing::HasSubstr("surrogate"));
  EXPECT_THAT(ErrorOf(ParseProperties("a\0=\0"sv, "f")), testing::HasSubstr("NUL"));
}

TEST(Properties, AnEscapedValueComesBackUnchanged) {
  const std::string value = " a\\u\nb=é\\";
  EXPECT_EQ(Parse("k=" + EscapePropertyValue(value) + "\n"), (Values{{"k", value}}));
}

}  // namespace
}  // namespace kelek
