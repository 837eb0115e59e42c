package validate

import (
	"cmp"
	"slices"

	"github.com/spillway-reports/spillway/internal/format"
	"github.com/spillway-reports/spillway/wire"
)

func (r *request) readFormat(root *node, fields map[string]*node) {
	r.Request.Format, _ = keyword(&r.checker, fields["format"], format.Names()...)
	chosen := format.Named(r.Request.Format)

	r.Request.Compression, _ = keyword(&r.checker, fields["compression"], format.CompressionNames()...)
	if r.Request.Compression != "none" && !chosen.Compressible {
		r.fault(fields["compression"], "does not apply to %s, which is compressed already; leave it out", r.Request.Format)
	}

	r.Request.Headers = chosen.Headers
	if headers, ok := keyword(&r.checker, fields["headers"], "names", "labels"); ok {
		r.Request.Headers = headers
	}
	if chosen.Keyed {
		r.checkHeadersDiffer(cmp.Or(fields["headers"], root))
	}

	// The defaults pass with any format, so that a CSV report's request can be sent again for another.
	if options := r.readCSVOptions(fields["csv"]); r.Request.Format == "csv" {
		r.Request.CSV = options
	} else if options.Delimiter != "," || options.BOM || !*options.EscapeFormulas {
		r.fault(fields["csv"], "applies only to the format csv; leave it out for %s", r.Request.Format)
	}
}

func (r *request) checkHeadersDiffer(at *node) {
	owners := map[string]string{}
	for _, column := range r.Columns {
		header := format.Header(&r.Spec, column)
		if owner, taken := owners[header]; taken && owner != column.Name {
			r.fault(at, "the columns %s and %s are both labelled %s, and %s cannot tell them apart; use names", owner, column.Name, quote(header), r.Request.Format)
		}
		owners[header] = column.Name
	}
}

func (r *request) readCSVOptions(n *node) *wire.CSVOptions {
	fields := r.object(n, "delimiter", "bom", "escape_formulas")
	options := &wire.CSVOptions{Delimiter: ",", BOM: r.boolean(fields["bom"], false), EscapeFormulas: new(r.boolean(fields["escape_formulas"], true))}
	if delimiter, ok := r.text(fields["delimiter"], maxValueLength); ok {
		if options.Delimiter = delimiter; !slices.Contains(format.CSVDelimiters, delimiter) {
			r.fault(fields["delimiter"], "%s is not allowed here; use one of %q", quote(delimiter), format.CSVDelimiters)
		}
	}
	return options
}
