#include "client/cli/text/table.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <utility>

namespace taskloop::cli {
namespace {

constexpr int kColumnGap = 2;
constexpr int kNarrowestElastic = 8;

}  // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

void Table::Add(std::vector<Cell> row) { rows_.push_back(std::move(row)); }

std::vector<int> Table::Widths(int screen_width) const {
  std::vector<int> widths(columns_.size());
  int total = -kColumnGap;
  for (size_t i = 0; i < widths.size(); ++i) {
    for (const auto& row : rows_) widths[i] = std::max(widths[i], DisplayWidth(row[i].text));
    if (widths[i] == 0) continue;
    widths[i] = std::max(widths[i], DisplayWidth(columns_[i].title));
    total += widths[i] + kColumnGap;
  }
  for (; screen_width > 0 && total > screen_width; --total) {
    std::optional<size_t> widest;
    for (size_t i = 0; i < widths.size(); ++i) {
      const int to_beat = widest ? widths[*widest] : kNarrowestElastic;
      if (columns_[i].layout == kElastic && widths[i] > to_beat) widest = i;
    }
    if (!widest) break;
    --widths[*widest];
  }
  return widths;
}

std::string Table::RenderRow(const std::vector<Cell>& row, const std::vector<int>& widths,
                             const Screen& screen) const {
  const int limit = screen.width > 0 ? screen.width : INT_MAX;
  std::string line;
  int used = 0;
  int column_start = 0;
  for (size_t i = 0; i < row.size() && column_start < limit; ++i) {
    if (widths[i] == 0) continue;
    const int room = std::min(widths[i], limit - column_start);
    if (const std::string text = CutToWidth(row[i].text, room); !text.empty()) {
      const int width = DisplayWidth(text);
      const int start = column_start + (columns_[i].layout == kRight ? room - width : 0);
      line.append(start - used, ' ');
      line += screen.colour ? Styled(text, row[i].style) : text;
      used = start + width;
    }
    column_start += widths[i] + kColumnGap;
  }
  return line + '\n';
}

std::string Table::Render(const Screen& screen) const {
  if (rows_.empty()) return "";
  const std::vector<int> widths = Widths(screen.width);
  std::string text;
  if (!columns_.front().title.empty()) {
    std::vector<Cell> titles;
    titles.reserve(columns_.size());
    for (const Column& column : columns_) titles.emplace_back(column.title, Style::kBold);
    text = RenderRow(titles, widths, screen);
  }
  for (const auto& row : rows_) text += RenderRow(row, widths, screen);
  return text;
}

void Details::Add(const std::string& label, Table::Cell value) {
  if (!value.text.empty()) table_.Add({{label, Style::kBold}, std::move(value)});
}

}  // namespace taskloop::cli
