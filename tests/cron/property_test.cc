// Compares Expression with a search that looks at the wall clock once a minute. Each random
// expression is made together with its meaning, so the model shares no code with the parser.

#include <algorithm>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "cron/expression.h"
#include "cron/time_zone.h"
#include "tests/cron/fixed_zones.h"

namespace taskloop::cron {
namespace {

struct ModelField {
  std::string text;
  std::function<bool(absl::CivilSecond)> matches;

  bool starred() const { return text.starts_with('*'); }
};

struct Model {
  ModelField second, minute, hour, day, month, weekday;

  std::string Text() const {
    return fmt::format("{} {} {} {} {} {}", second.text, minute.text, hour.text, day.text,
                       month.text, weekday.text);
  }

  bool Matches(absl::CivilMinute time) const {
    if (!minute.matches(time) || !hour.matches(time) || !month.matches(time)) return false;
    if (day.starred() || weekday.starred()) return day.matches(time) && weekday.matches(time);
    return day.matches(time) || weekday.matches(time);
  }

  // The firings in [start, end). The clocks must not have gone back just before `start`.
  std::vector<absl::Time> Search(absl::Time start, absl::Time end, absl::TimeZone zone) const {
    const bool fixed = !minute.starred() && !hour.starred();
    std::vector<absl::Time> firings;
    absl::CivilMinute unseen = absl::ToCivilMinute(start, zone);
    for (absl::Time time = start; time < end; time += absl::Minutes(1)) {
      const absl::CivilMinute wall = absl::ToCivilMinute(time, zone);
      if (fixed && wall < unseen) continue;
      bool skipped = false;
      for (; unseen < wall; ++unseen) skipped = skipped || (fixed && Matches(unseen));
      unseen = wall + 1;
      if (skipped) firings.push_back(time);
      if (!Matches(wall)) continue;
      for (int s = skipped ? 1 : 0; s < 60; ++s) {
        if (second.matches(absl::CivilSecond(wall) + s)) firings.push_back(time + absl::Seconds(s));
      }
    }
    return firings;
  }
};

int SundayBased(absl::CivilSecond time) {
  return static_cast<int>((absl::CivilDay(time) - absl::CivilDay(1967, 1, 1)) % 7);
}

class ModelMaker {
 public:
  explicit ModelMaker(int seed) : random_(seed) {}

  int Between(int min, int max) { return min + static_cast<int>(random_() % (max - min + 1)); }

  // Its values are often those of `near`, so that it fires around that time.
  Model Make(absl::CivilSecond near) {
    using Time = absl::CivilSecond;
    const ModelField any = {"*", [](Time) { return true; }};
    Model model = {
        .second = {"0", [](Time time) { return time.second() == 0; }},
        .minute = List(0, 59, near, &Time::minute),
        .hour = List(0, 23, near, &Time::hour),
        .day = OneIn(3) ? List(1, 31, near, &Time::day) : any,
        .month = OneIn(6) ? List(1, 12, near, &Time::month) : any,
        .weekday = OneIn(3) ? List(0, 6, near, SundayBased) : any,
    };
    if (OneIn(8)) model.second = List(0, 59, near, &Time::second);
    if (OneIn(8)) model.day = Either(model.day, LastDay());
    if (OneIn(8)) model.weekday = WeekdayOfMonth(SundayBased(near));
    return model;
  }

 private:
  using Getter = std::function<int(absl::CivilSecond)>;

  bool OneIn(int n) { return Between(1, n) == 1; }

  static ModelField Either(const ModelField& a, const ModelField& b) {
    return {a.text + "," + b.text, [=](auto time) { return a.matches(time) || b.matches(time); }};
  }

  static ModelField LastDay() {
    return {"L", [](auto time) { return (absl::CivilDay(time) + 1).day() == 1; }};
  }

  ModelField WeekdayOfMonth(int weekday) {
    const int week = Between(0, 5);
    return {week == 0 ? fmt::format("{}L", weekday) : fmt::format("{}#{}", weekday, week),
            [=](auto time) {
              const auto same_month = [time](int weeks) {
                return (absl::CivilDay(time) + 7 * weeks).month() == time.month();
              };
              return SundayBased(time) == weekday &&
                     (week == 0 ? !same_month(1) : same_month(1 - week) && !same_month(-week));
            }};
  }

  ModelField List(int min, int max, absl::CivilSecond near, const Getter& get) {
    int first = OneIn(2) ? get(near) : Between(min, max);
    int last = Between(first, max);
    int step = OneIn(2) ? 1 : Between(2, max / 2);
    std::string text = fmt::format("{}-{}/{}", first, last, step);
    if (OneIn(3)) {
      text = fmt::format("*/{}", step);
      first = min;
      last = max;
    } else if (OneIn(2)) {
      text = std::to_string(first);
      last = first;
    }
    const ModelField item = {text, [=](auto time) {
                               const int value = get(time);
                               return value >= first && value <= last &&
                                      (value - first) % step == 0;
                             }};
    return OneIn(3) ? Either(item, List(min, max, near, get)) : item;
  }

  std::mt19937 random_;
};

void CheckAround(absl::CivilSecond wall, absl::TimeZone zone, ModelMaker& maker) {
  const Model model = maker.Make(wall + maker.Between(-3600, 3600));
  SCOPED_TRACE(fmt::format("'{}' near {}", model.Text(), absl::FormatCivilTime(wall)));
  constexpr int kSeconds = 52 * 3600;
  const absl::Time start = zone.At(wall).trans - absl::Seconds(kSeconds / 2);
  const absl::Time end = start + absl::Seconds(kSeconds);
  const std::vector<absl::Time> firings = model.Search(start, end, zone);
  const absl::StatusOr<Expression> expression = Expression::Parse(model.Text());
  if (!expression.ok()) {
    ASSERT_TRUE(firings.empty()) << expression.status();
    return;
  }

  // Anywhere, close to the clock change, or on or beside a firing.
  const auto pick = [&] {
    const int kind = maker.Between(firings.empty() ? 1 : 0, 2);
    if (kind == 1) return start + absl::Milliseconds(maker.Between(0, kSeconds * 1000 - 1));
    if (kind == 2) return start + absl::Seconds(kSeconds / 2 + 600 * maker.Between(-12, 12) - 1);
    return firings[maker.Between(0, static_cast<int>(firings.size()) - 1)];
  };
  for (int i = 0; i < 40; ++i) {
    const auto [after, until] = std::minmax({pick(), pick()});
    const auto next = std::ranges::upper_bound(firings, after);
    ASSERT_EQ(std::min(expression->Next(after, zone).value_or(end), end),
              next == firings.end() ? end : *next)
        << "after " << after;
    ASSERT_EQ(expression->Count(after, until, zone),
              std::ranges::upper_bound(firings, until) - next)
        << "after " << after << " until " << until;
  }
}

class AroundClockChanges : public FixedZonesTest,
                           public testing::WithParamInterface<std::string> {};

// --gtest_random_seed=N tries other expressions.
TEST_P(AroundClockChanges, NextAndCountAgreeWithAPlainSearch) {
  const absl::TimeZone zone = LoadZone(GetParam()).value();
  std::vector<absl::CivilSecond> changes;
  absl::TimeZone::CivilTransition change = {.to = absl::CivilYear(1980)};
  while (zone.NextTransition(zone.At(change.to).trans, &change) && change.to.year() < 2045) {
    if (change.to.second() == 0) changes.push_back(std::min(change.from, change.to));
  }
  ASSERT_FALSE(changes.empty());

  ModelMaker maker(GTEST_FLAG_GET(random_seed) * 1000 + static_cast<int>(changes.size()));
  for (size_t i = 0; i < 150; ++i) {
    ASSERT_NO_FATAL_FAILURE(CheckAround(changes[i % changes.size()], zone, maker));
  }
}

INSTANTIATE_TEST_SUITE_P(Zones, AroundClockChanges,
                         testing::Values("Africa/Cairo", "Africa/Casablanca", "America/Havana",
                                         "America/New_York", "America/Nuuk", "America/Santiago",
                                         "America/St_Johns", "Antarctica/Troll", "Asia/Gaza",
                                         "Asia/Kathmandu", "Australia/Lord_Howe", "Europe/Berlin",
                                         "Europe/Dublin", "Europe/Lisbon", "Pacific/Apia",
                                         "Pacific/Chatham", "Pacific/Kwajalein"));

}  // namespace
}  // namespace taskloop::cron
