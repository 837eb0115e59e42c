package checkup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/spillway-reports/spillway/internal/catalog"
	"github.com/spillway-reports/spillway/internal/source"
)

const oldestPostgres = 140000

// Source takes the ids of a few tenants, to see whether row-level security leaves them any rows.
func (r *Report) Source(ctx context.Context, src *source.Source, datasets *catalog.Catalog, someTenants []string, workers, poolSize int) {
	role, err := src.Role(ctx)
	if !r.Try("source", err, "Correct SPILLWAY_SOURCE_URL, and let this machine connect.") {
		return
	}
	if role.ServerVersion < oldestPostgres {
		r.fail("source", fmt.Sprintf("It is PostgreSQL %d.", role.ServerVersion/10000), "Upgrade it to 14 or later.")
		return
	}
	var needed []source.Relation
	for _, dataset := range datasets.Datasets {
		subject := "dataset " + dataset.Name
		if !r.Try(subject, src.Check(ctx, dataset), "Correct the dataset in spillway.yaml, or the role's rights to what it reads.") {
			continue
		}
		r.OK(subject, "Its columns match the source.")
		audit, err := src.Audit(ctx, dataset, someTenants)
		if r.Try(subject, err, "") {
			r.indexes(subject, audit.Indexes)
			r.rowSecurity(subject, audit, dataset.TenantColumn, datasets.TenantSetting, len(someTenants) > 0)
			needed = append(needed, audit.Relations...)
		}
	}
	r.role(role, needed, workers*poolSize)
	r.connections(role, workers, poolSize)
}

func (r *Report) indexes(subject string, wanted []source.Index) {
	for _, index := range wanted {
		columns := strings.Join(index.Columns, ", ")
		switch {
		case index.Table == "":
			r.warn(subject, "No table is searched by its tenant column, so each report may read every tenant's rows.", "Make tenant_column a plain column of a table, and index it.")
		case index.Exists:
			r.OK(subject, "An index of %s starts with (%s).", index.Table, columns)
		default:
			r.warn(subject, fmt.Sprintf("No index of %s starts with (%s), so each report reads far more than it writes.", index.Table, columns), index.SQL)
		}
	}
}

func (r *Report) rowSecurity(subject string, audit source.Audit, tenantColumn, setting string, tried bool) {
	policy := "true"
	if setting != "" {
		policy = fmt.Sprintf("%s::text = current_setting('%s')", pgx.Identifier{tenantColumn}.Sanitize(), setting)
	}
	for _, table := range audit.Relations {
		switch {
		case !table.Secured:
		case table.Bypassed && table.View != "":
			r.warn(subject, fmt.Sprintf("The view %s reads %s as its owner, who bypasses that table's row-level security. Only tenant_column keeps tenants apart.", table.View, table.Name),
				fmt.Sprintf("ALTER VIEW %s SET (security_invoker = true); -- from PostgreSQL 15; then grant SELECT on %s, and set source.tenant_setting", table.View, table.Name))
		case table.Bypassed && setting != "":
			r.warn(subject, fmt.Sprintf("The role bypasses the row-level security of %s, so tenant_setting has no effect.", table.Name),
				"Connect as a role that does not own the table, and has neither SUPERUSER nor BYPASSRLS.")
		case table.Bypassed:
		case !table.HasPolicy:
			r.fail(subject, fmt.Sprintf("Row-level security hides every row of %s, since no policy lets %s read it.", table.Name, table.Reader),
				fmt.Sprintf("CREATE POLICY spillway ON %s FOR SELECT TO %s USING (%s);", table.Name, table.Reader, policy))
		case !tried && table.HasRows:
			r.warn(subject, fmt.Sprintf("Row-level security applies to %s, and there is no tenant yet to try it with.", table.Name),
				"Create a tenant that has rows there, with `spillway tenant create`, and run this again.")
		case audit.AllEmpty && table.HasRows:
			r.warn(subject, fmt.Sprintf("%s has rows, and row-level security may be hiding them: the tenants that were tried see none.", table.Name),
				fmt.Sprintf("Make sure that its policies, and any functions that they call, read the setting %s.", setting))
		default:
			r.OK(subject, "A row-level security policy lets %s read %s.", table.Reader, table.Name)
		}
	}
}

func (r *Report) role(role source.Role, needed []source.Relation, connections int) {
	var excess []string
	if role.Power != "" {
		excess = append(excess, role.Power)
	}
	if role.ConnectionLimit < 0 {
		excess = append(excess, "has no connection limit")
	}
	if !role.LimitsTempFiles {
		excess = append(excess, "has no temp_file_limit, so one sort can fill the disk")
	}
	if excess == nil {
		r.OK("source role", "%s can only read, within limits on its connections and temporary files.", role.Name)
		return
	}
	finding := role.Name + " " + strings.Join(excess, ", and ") + "."
	// One more is for this command.
	limits := fmt.Sprintf("ALTER ROLE %%[1]s CONNECTION LIMIT %d;\nALTER ROLE %%[1]s SET temp_file_limit = '4GB';", connections+1)
	if role.Power == "" {
		r.warn("source role", finding, "As a superuser:\n"+fmt.Sprintf(limits, role.Name))
		return
	}
	const reader = "spillway_reader"
	var grants []string
	for _, relation := range needed {
		if relation.View == "" || relation.Named {
			grants = append(grants, "GRANT USAGE ON SCHEMA "+relation.Schema+" TO "+reader+";", "GRANT SELECT ON "+relation.Name+" TO "+reader+";")
		}
	}
	slices.Sort(grants)
	r.warn("source role", finding, "As a superuser, make a role that can only read, give it a password, and put it in SPILLWAY_SOURCE_URL:\n"+
		"CREATE ROLE "+reader+" LOGIN;\n"+fmt.Sprintf(limits, reader)+"\n"+strings.Join(slices.Compact(grants), "\n"))
}

func (r *Report) connections(role source.Role, workers, poolSize int) {
	const subject, fewer = "source connections", "Lower SPILLWAY_SOURCE_POOL_SIZE or the most workers"
	most := workers * poolSize
	finding := fmt.Sprintf("The workers can open at most %d (workers: %d; pool of each: %d), and the server allows %d", most, workers, poolSize, role.MaxConnections)
	switch {
	case most >= role.MaxConnections:
		r.fail(subject, finding+", which would leave the application none.", fewer+".")
	case role.ConnectionLimit >= 0 && most > role.ConnectionLimit:
		r.warn(subject, fmt.Sprintf("%s, but the role only %d.", finding, role.ConnectionLimit), fmt.Sprintf("%s, or:\nALTER ROLE %s CONNECTION LIMIT %d;", fewer, role.Name, most+1))
	case 2*most > role.MaxConnections:
		r.warn(subject, finding+", so they could take over half.", fewer+", or read from a standby.")
	default:
		r.OK(subject, "%s.", finding)
	}
}
