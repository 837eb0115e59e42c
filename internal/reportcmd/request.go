package reportcmd

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/spillway-reports/spillway/internal/format"
	"github.com/spillway-reports/spillway/internal/shell"
	"github.com/spillway-reports/spillway/internal/validate"
	"github.com/spillway-reports/spillway/wire"
)

// draft is a request's fields as they were written, so that the server alone judges them.
type draft map[string]jsontext.Value

// textFlags each set the field of the same name.
var textFlags = [][2]string{
	{"from", "the first day, or a time"},
	{"to", "the last day, or a time that is left out"},
	{"timezone", "of the range and the file, such as Europe/Berlin (default UTC)"},
	{"time-field", "the column that the range applies to"},
	{"format", "csv, jsonl, parquet or xlsx (default: by the name of --output, or csv)"},
	{"compression", "gzip or zstd (default: by the name of --output)"},
	{"headers", "names or labels"},
	{"name", "the report's name"},
	{"limit", "the most rows"},
	{"reuse-within", "take an identical report that is at most this many seconds old"},
}

func addRequestFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	for _, flag := range textFlags {
		flags.String(flag[0], "", flag[1])
	}
	flags.String("request", "", "a file with the request's JSON, or - for standard input; other flags override it, and --where adds to it")
	flags.StringSlice("columns", nil, "the columns, with commas between (default all)")
	flags.StringArray("where", nil, "a filter, such as 'total>=100' or 'status in paid,open'; repeat it for more")
	flags.StringSlice("group-by", nil, "a summary's groups, such as created_at:day,status")
	flags.StringSlice("aggregate", nil, "a summary's values, such as 'count,sum(total) as revenue'")
	flags.StringSlice("order-by", nil, "such as revenue:desc")
	offer(cmd, "format", format.Names()...)
	offer(cmd, "compression", format.CompressionNames()...)
	offer(cmd, "headers", "names", "labels")
	for _, flag := range []string{"columns", "where", "group-by", "order-by", "time-field"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, completeNames) // it fails only for a flag that is not defined
	}
}

func (s *session) draft(args []string) (d draft, err error) {
	if !utf8.ValidString(strings.Join(os.Args, " ")) {
		return nil, shell.Usagef("an argument is not UTF-8 text; set the terminal's encoding to UTF-8")
	}
	if d, err = s.readDraft(); err != nil {
		return nil, err
	}
	if len(args) > 0 {
		d.set("type", args[0])
	} else if d["type"] == nil {
		return nil, shell.Usagef("name a report type, as in: spillway report run orders --from 2026-01-01 --to 2026-03-31 -o q1.csv")
	}
	for _, flag := range textFlags {
		if given := s.Flag(flag[0]); given.Changed {
			d.set(strings.ReplaceAll(flag[0], "-", "_"), given.Value.String())
		}
	}
	return d, errors.Join(
		setList(s, d, "columns", "columns", func(name string) (string, error) { return strings.TrimSpace(name), nil }),
		setList(s, d, "where", "filters", parseWhere),
		setList(s, d, "group-by", "group_by", parseGroup),
		setList(s, d, "aggregate", "aggregates", parseAggregate),
		setList(s, d, "order-by", "order_by", parseOrder),
	)
}

func setList[Item any](s *session, d draft, flag, field string, parse func(string) (Item, error)) error {
	given := s.Flag(flag)
	texts, isList := given.Value.(interface{ GetSlice() []string })
	if !given.Changed || !isList {
		return nil
	}
	var items []any
	if field == "filters" && d[field] != nil { // dropping the file's would give more rows than it asks for
		var earlier []jsontext.Value
		if json.Unmarshal(d[field], &earlier) != nil {
			return shell.Usagef("the request's filters must be a list")
		}
		for _, filter := range earlier {
			items = append(items, filter)
		}
	}
	for _, text := range texts.GetSlice() {
		item, err := parse(text)
		if err != nil {
			return err
		}
		items = append(items, item)
	}
	d.set(field, items)
	return nil
}

func (d draft) set(field string, value any) { d[field] = encode(value) }

func encode(value any) []byte {
	text, _ := wire.Marshal(value) // it is only strings, lists and JSON
	return text
}

func (s *session) readDraft() (draft, error) {
	path, file := s.Flag("request").Value.String(), io.NopCloser(s.InOrStdin())
	if path == "" {
		return draft{}, nil
	}
	var err error
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, shell.Usagef("%w", err)
		}
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), validate.MaxBodyBytes+1))
	switch {
	case err != nil:
		return nil, shell.Usagef("%w", err)
	case len(text) > validate.MaxBodyBytes:
		return nil, shell.Usagef("%s is larger than a request may be, %d KiB", path, validate.MaxBodyBytes>>10)
	case !utf8.Valid(text):
		return nil, shell.Usagef("%s is not UTF-8 text; save it as UTF-8", path)
	}
	var d draft
	err = json.Unmarshal(text, &d)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, shell.Usagef("%s:%d: not valid JSON: %w", path, 1+bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n")), syntax.Err)
	} else if err != nil || d == nil {
		return nil, shell.Usagef(`%s must hold one JSON object, such as {"type": "orders", "from": "2026-01-01", "to": "2026-03-31"}`, path)
	}
	return d, nil
}
