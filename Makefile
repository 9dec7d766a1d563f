.PHONY: build test lint bench soak fuzz dist

build:
	CGO_ENABLED=0 go build -trimpath -o bin/gateway ./cmd/gateway

# The end-to-end tests start many processes, so their packages take turns.
test: build
	go test -race ./...
	cd e2e && GATEWAY_BINARY=$(CURDIR)/bin/gateway go test -race -count=1 -p 2 ./...

lint:
	go vet ./...
	golangci-lint run
	cd e2e && go vet ./... && golangci-lint run

bench:
	go run ./bench

dist:
	packaging/dist.sh
