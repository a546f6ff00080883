// Package bench measures the paddock program beside its peers, in one run:
//
//	make bench-tools && go test -run '^$' -bench . ./internal/bench
package bench
