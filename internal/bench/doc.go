// Package bench measures the paddock program beside its peers, in one run: `make bench`.
package bench
