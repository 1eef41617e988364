#pragma once

#include <string>
#include <vector>

#include "client/cli/text/display.h"

namespace taskloop::cli {

// What a table is drawn on.
struct Screen {
  int width = 0;  // Zero means no limit.
  bool colour = false;
};

// Aligned columns of escaped text.
class Table {
 public:
  enum Layout {
    kLeft,
    kRight,
    kElastic,  // Left, and cut when the screen is too narrow.
  };

  struct Column {
    std::string title;
    Layout layout = kLeft;
  };

  struct Cell {
    // NOLINTBEGIN(google-explicit-constructor): a row reads best as a list of strings.
    Cell(const std::string& text, Style style = Style::kPlain) : text(Escape(text)), style(style) {}
    Cell(const char* text, Style style = Style::kPlain) : text(Escape(text)), style(style) {}
    // NOLINTEND(google-explicit-constructor)

    std::string text;
    Style style;
  };

  explicit Table(std::vector<Column> columns);

  void Add(std::vector<Cell> row);  // One cell for each column.
  bool empty() const { return rows_.empty(); }

  // A column whose cells are all empty is left out.
  std::string Render(const Screen& screen) const;

 private:
  std::vector<int> Widths(int screen_width) const;
  std::string RenderRow(const std::vector<Cell>& row, const std::vector<int>& widths,
                        const Screen& screen) const;

  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

// Labels with their values, one on each line. Values are never cut.
class Details {
 public:
  void Add(const std::string& label, Table::Cell value);  // Does nothing if the value is empty.
  std::string Render(const Screen& screen) const {
    return table_.Render({.colour = screen.colour});
  }

 private:
  Table table_{std::vector<Table::Column>(2)};
};

}  // namespace taskloop::cli
