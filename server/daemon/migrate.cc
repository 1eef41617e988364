#include "server/daemon/migrate.h"

#include <string>

#include <fmt/format.h>

#include "server/daemon/data_directory.h"
#include "server/store/postgres/migration.h"
#include "server/store/postgres/url.h"

namespace taskloop::server {

absl::Status Migrate(const Migration& migration) {
  const std::filesystem::path file = migration.from / kStoreFileName;
  const std::string route =
      fmt::format("{} to {}", file.string(), postgres::DescribeUrl(migration.to));
  const auto refuse = [&](absl::string_view cause) {
    return absl::FailedPreconditionError(
        fmt::format("cannot copy {}: {}", route, std::string(cause)));
  };

  std::error_code error;
  if (!std::filesystem::exists(file, error)) {
    return refuse(error ? error.message() : "there is no such file; --from is a data directory");
  }
  const absl::StatusOr<DataDirectory> locked = DataDirectory::Open(migration.from);
  if (absl::IsFailedPrecondition(locked.status())) {
    return refuse("a server is using the file; stop that first");
  }
  if (!locked.ok()) return locked.status();
  const absl::Status status = postgres::CopyFromSqlite(file, migration.to);
  if (!status.ok()) return refuse(status.message());
  fmt::print(
      "Copied {}.\nFrom now on start the server with --store, or it will run the same tasks again "
      "from the file.\n",
      route);
  return absl::OkStatus();
}

}  // namespace taskloop::server
