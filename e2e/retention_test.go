package e2e_test

import (
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

func TestExpiredFilesAreRemovedAndOtherPeoplesKeysAreNot(t *testing.T) {
	t.Parallel()
	d := running(t, setup{plans: "brief: {retention: 3s}"})
	foreign := d.env["SPILLWAY_S3_PREFIX"] + "rep_ofanotherdeployment-1"
	_, err := d.S3.Client.PutObject(t.Context(), devstack.Bucket, foreign, strings.NewReader("x"), 1, minio.PutObjectOptions{})
	testenv.Check(t, err)
	_, err = minio.Core{Client: d.S3.Client}.NewMultipartUpload(t.Context(), devstack.Bucket, foreign, minio.PutObjectOptions{})
	testenv.Check(t, err)
	acme, birch := d.tenant("acme", "brief"), d.tenant("birch")
	kept, brief := birch.submit(firstHours), acme.wait(acme.submit(firstHours))
	equal(t, "the link outlasts the file", brief.Result.URLExpiresAt.After(*brief.ExpiresAt), false)
	birch.expectFirstHours(kept)

	d.eventually("the report has expired", func() bool { return len(acme.list("?status=expired").Reports) == 1 })
	expired := acme.get(brief.ID)
	equal(t, "it has no result", expired.Status == wire.StatusExpired && expired.Result == nil, true)
	d.eventually("its file alone is gone", func() bool { return d.holds(2, 1) })
	birch.expectFirstHours(kept)
}

func TestDeletingATenantRemovesAllThatIsItsAndNothingElse(t *testing.T) {
	t.Parallel()
	d := running(t, setup{})
	acme, birch := d.tenant("acme"), d.tenant("birch")
	kept, finished := birch.submit(firstHours), acme.wait(acme.submit(firstHours, "Idempotency-Key: k"))
	underWay := acme.hold(manyRows)

	d.spillway("tenant", "delete", "acme")
	equal(t, "its link", send(t, "GET", finished.Result.URL, "").status, 404)
	d.eventually("its work has stopped and its key is refused", func() bool {
		return d.queries(underWay) == 0 && d.holds(1, 0) && acme.call("GET", "/api/reports", "").status == 401
	})
	for _, table := range []string{"reports", "usage", "api_keys", "idempotency_keys"} {
		equal(t, table, testenv.Value[int](t, d.control, "select count(*) from spillway."+table+" where tenant_id = 'acme'"), 0)
	}
	birch.expectFirstHours(kept)
}
