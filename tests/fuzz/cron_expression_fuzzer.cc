#include <string>

#include <absl/time/time.h>

#include "common/utf8.h"
#include "cron/expression.h"
#include "cron/time_zone.h"
#include "tests/fuzz/fuzzer.h"

namespace taskloop {

void Fuzz(std::string_view input) {
  const absl::StatusOr<cron::Expression> expression = cron::Expression::Parse(input);
  if (!expression.ok()) {
    const std::string message(expression.status().message());
    Require(message.size() < 1024, "an error fits in a status");
    Require(ValidUtf8(input) != input || ValidUtf8(message) == message, "an error is UTF-8");
    return;
  }

  // The clocks go forward there a day later.
  static const absl::TimeZone zone = cron::LoadZone("Europe/Berlin").value();
  const absl::Time start = absl::FromCivil(absl::CivilDay(2027, 3, 27), zone);
  Require(expression->Next(start, absl::UTCTimeZone()).has_value(), "a valid expression fires");

  absl::Time previous = start;
  for (int count = 1; count <= 3; ++count) {
    const std::optional<absl::Time> next = expression->Next(previous, zone);
    if (!next) return;
    Require(*next > previous, "firings increase");
    Require(expression->Count(start, *next, zone) == count, "Count agrees with Next");
    previous = *next;
  }
}

}  // namespace taskloop
