package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/wire"
)

// api is a real server with the sample shop, as `make dev` starts one.
var api *client.Client

var products = wire.Request{Type: "products", Columns: []string{"id", "name"}, Limit: 2}

func Example() {
	ctx := context.Background()
	// api := client.New("https://reports.example.com", key)
	report, err := api.Run(ctx, wire.Request{Type: "products", Aggregates: []wire.Aggregate{{Fn: "count", As: "products"}}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	if err := api.Download(ctx, report, os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// products
	// 6
}

func ExampleClient_Wait() {
	ctx := context.Background()
	report, err := api.Submit(ctx, products)
	if err != nil {
		log.Fatal(err)
	}
	if report, err = api.Wait(ctx, report.ID); err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Status, report.Result.Filename, report.Result.Rows)
	// Output: succeeded products.csv 2
}

func ExampleClient_Submit_refused() {
	_, err := api.Submit(context.Background(), wire.Request{Type: "orders", From: "2026-01-01", To: "2026-06-30"})
	if problem, ok := errors.AsType[*wire.Problem](err); ok && errors.Is(err, wire.CodeInvalidRequest) {
		fmt.Println(problem.Errors[0].Location, problem.Windows)
	}
	// Output: body.to [{2026-01-01 2026-03-31} {2026-04-01 2026-05-31} {2026-06-01 2026-06-30}]
}

func ExampleClient_Cancel() {
	ctx := context.Background()
	report, err := api.Submit(ctx, products)
	if err != nil {
		log.Fatal(err)
	}
	if report, err = api.Cancel(ctx, report.ID); err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Status.Finished()) // it was cancelled, unless it had just succeeded
	// Output: true
}

func ExampleClient_List() {
	for report, err := range api.List(context.Background(), client.ListOptions{Status: wire.StatusSucceeded}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("the newest is of", report.Request.Type)
		break
	}
	// Output: the newest is of products
}

func ExampleClient_Usage() {
	usage, err := api.Usage(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(usage.ReportsPerDay.Limit, "reports a day")
	// Output: 60 reports a day
}
