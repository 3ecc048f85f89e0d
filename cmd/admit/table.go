package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"admit/internal/config"
)

// printRows prints cells in columns.
func printRows(rows ...[]any) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, value := range row {
			cells[i] = cell(value)
		}
		_, _ = fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	_ = out.Flush()
}

// printTable prints a row for each item under the titles, or else says that there are none.
func printTable[T any](items []T, none, titles string, row func(T) []any) {
	if len(items) == 0 {
		fmt.Println(none)
		return
	}
	rows := make([][]any, 1, 1+len(items))
	for title := range strings.FieldsSeq(titles) {
		rows[0] = append(rows[0], title)
	}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	printRows(rows...)
}

// cell shows a value on one line. Callers' text gets here, and must not be able to steer the terminal.
func cell(value any) string {
	if t, ok := value.(time.Time); ok && t.IsZero() {
		value = ""
	} else if ok {
		value = t.Local().Format(time.DateTime + " MST")
	}
	return cmp.Or(strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, fmt.Sprint(value)), "-")
}

// optional shows a value, or nothing for its zero.
func optional[T comparable](value T) any {
	if value == *new(T) {
		return ""
	}
	return value
}

// span shows seconds, if they are known.
func span(seconds *float64) any {
	if seconds == nil {
		return ""
	}
	return config.Duration(time.Duration(*seconds * float64(time.Second)).Round(time.Second))
}
