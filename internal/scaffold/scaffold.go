// Package scaffold drafts a spillway.yaml from what the source says of its tables.
package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/shell"
	"github.com/spillway-reports/spillway/internal/source"
)

// NoTimeColumn asks for a dataset that takes no range.
const NoTimeColumn = "none"

var (
	wordBoundary = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	secretWord   = regexp.MustCompile(`pass(w|phrase|code|key)|secret|credential|token|authorization|bearer|hmac|(api|private|access|signing|ssh)_?key|otp_?seed|` +
		`(^|[^a-z])(pass|pwd|pw|hash(ed)?|digest|salt|encrypted|crypted|t?otp|mfa|2fa|pin|jwt|cookie|dsn|ssn|cvv|cvc|card_number|session_id|` +
		`(recovery|backup|auth|reset|verification|confirmation|invite|security)_codes?)([^a-z]|$)|hash$`)
	// Only as text: customer_key is as likely to be a number in a warehouse.
	keyName      = regexp.MustCompile(`_keys?( |$)`)
	creationTime = regexp.MustCompile(`(?i)^(created|inserted)_?(at|on|date|time)?$`)
)

// Draft is one dataset, with what its reader should decide.
type Draft struct {
	name, query  string
	shape        *source.Shape
	tenantColumn string
	// timeColumn is nil for a dataset that takes no range.
	timeColumn  *source.Field
	timeGuessed bool
}

// NewDraft describes a dataset of which only Name, Table or Query, and TenantColumn are set.
// If timeColumn is empty it picks one.
func NewDraft(ctx context.Context, src *source.Source, dataset *catalog.Dataset, timeColumn string) (*Draft, error) {
	shape, err := src.Describe(ctx, dataset)
	if err != nil {
		return nil, err
	}
	d := &Draft{name: dataset.Name, query: dataset.Query, shape: shape, tenantColumn: dataset.TenantColumn}
	for i, field := range shape.Fields {
		if d.field(field.Name) != &shape.Fields[i] {
			return nil, fmt.Errorf("the query has two columns called %s; list its columns in place of *, and rename one with AS", field.Name)
		}
	}
	if tenant := d.field(d.tenantColumn); tenant == nil {
		return nil, d.explainMissingTenant(ctx, src)
	} else if !tenant.Type.IdentifiesTenants() {
		return nil, fmt.Errorf("%s is %s; a tenant column is text, an integer or a uuid", tenant.Name, tenant.TypeName)
	}
	return d, d.chooseTimeColumn(timeColumn)
}

func (d *Draft) field(name string) *source.Field {
	if i := slices.IndexFunc(d.shape.Fields, func(f source.Field) bool { return f.Name == name }); i >= 0 {
		return &d.shape.Fields[i]
	}
	return nil
}

func (d *Draft) explainMissingTenant(ctx context.Context, src *source.Source) error {
	missing := d.noColumn(d.tenantColumn)
	if d.query != "" {
		return missing
	}
	joins, err := src.JoinsTo(ctx, d.shape.Name, d.tenantColumn)
	if err != nil || len(joins) == 0 {
		return fmt.Errorf("%w\nIf its rows belong to a tenant through another table, join the two with --query", missing)
	}
	return fmt.Errorf("%w\nIt reaches that column through a foreign key, so try:\n  spillway catalog init --name %s --tenant-column %s --query %s",
		missing, shell.Quote(d.name), shell.Quote(d.tenantColumn), shell.Quote(joins[0]))
}

func (d *Draft) noColumn(name string) error {
	var names []string
	for _, field := range d.shape.Fields {
		names = append(names, field.Name)
	}
	return fmt.Errorf("%s has no column %s; it has %s", cmp.Or(d.shape.Name, "the query"), name, strings.Join(names, ", "))
}

func (d *Draft) chooseTimeColumn(name string) error {
	switch times := d.timeFields(); {
	case name == NoTimeColumn:
	case name != "":
		if d.timeColumn = d.field(name); d.timeColumn == nil {
			return d.noColumn(name)
		} else if !declaredType(*d.timeColumn).IsTime() {
			return fmt.Errorf("%s is %s; a time column is a date or a timestamp", name, d.timeColumn.TypeName)
		}
	case len(times) > 0:
		d.timeColumn, d.timeGuessed = d.field(times[max(0, slices.IndexFunc(times, creationTime.MatchString))]), len(times) > 1
	}
	return nil
}

func (d *Draft) timeFields() []string {
	var names []string
	for _, field := range d.shape.Fields {
		if declaredType(field).IsTime() && d.reasonToHide(field) == "" {
			names = append(names, field.Name)
		}
	}
	return names
}

// key is the primary key of the first table that has all of its own among the fields.
func (d *Draft) key() []string {
	for _, first := range d.shape.Fields {
		key := make([]string, first.KeyLength)
		for _, field := range d.shape.Fields {
			if field.Table == first.Table && field.KeyPosition > 0 && !looksSecret(field) {
				key[field.KeyPosition-1] = field.Name
			}
		}
		if len(key) > 0 && !slices.Contains(key, "") {
			return slices.DeleteFunc(key, func(name string) bool { return name == d.tenantColumn })
		}
	}
	return nil
}

// reasonToHide is empty for a column that can be listed.
func (d *Draft) reasonToHide(field source.Field) string {
	switch {
	case d.timeColumn != nil && field.Name == d.timeColumn.Name:
		return ""
	case field.Name == d.tenantColumn:
		return "the tenant column: the same in all of a tenant's rows"
	case looksSecret(field):
		return "looks like a secret"
	case field.Type.OID == pgtype.ByteaOID:
		return "binary data, which would be written in hex"
	default:
		return ""
	}
}

// looksSecret goes by the name, and by the name that a query renamed. A flag or a time cannot hold a secret.
func looksSecret(field source.Field) bool {
	words := strings.ToLower(wordBoundary.ReplaceAllString(field.Name+" "+field.Origin, "${1}_$2"))
	t := declaredType(field)
	return t != catalog.Boolean && !t.IsTime() && (secretWord.MatchString(strings.TrimSpace(words)) || t == catalog.Text && keyName.MatchString(words))
}

func declaredType(field source.Field) catalog.Type {
	if field.IsArray {
		return catalog.JSON
	}
	return field.Type.Natural()
}
