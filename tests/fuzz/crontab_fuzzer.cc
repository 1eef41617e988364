#include <set>
#include <string>

#include "common/utf8.h"
#include "cron/crontab.h"
#include "cron/expression.h"
#include "cron/time_zone.h"
#include "tests/fuzz/fuzzer.h"

namespace taskloop {

void Fuzz(std::string_view input) {
  for (const bool system : {false, true}) {
    const absl::StatusOr<cron::Crontab> crontab = cron::ParseCrontab(input, {.system = system});
    if (!crontab.ok()) continue;

    std::set<std::string> names;
    for (const cron::CrontabJob& job : crontab->jobs) {
      Require(names.insert(job.name).second, "names differ");
      Require(cron::IsCrontabJobName(job.name, "cron"), "a later import knows the name");
      Require(cron::Expression::Parse(job.expression).ok(), "the expression is valid");
      Require(cron::LoadZone(job.zone).ok(), "the zone is valid");
      Require(!job.command.empty() && !job.shell.empty(), "there is something to run");

      std::string strings = job.shell + " " + job.command;
      for (const auto& [name, value] : job.environment) {
        Require(!name.empty() && name.find('=') == std::string::npos, "a variable has a name");
        strings.append(" ").append(name).append(" ").append(value);
      }
      Require(ValidUtf8(strings) == strings, "the job fits in Protobuf's strings");
    }
  }
}

}  // namespace taskloop
