// Package packaging holds what `make dist` puts around the program, and the tests that install the result.
package packaging
