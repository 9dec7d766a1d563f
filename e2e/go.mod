module example.com/poolgate/e2e

go 1.26.0
