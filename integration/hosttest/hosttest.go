// Package hosttest runs the real agent hosts against the scripted model: each with a clean
// environment, a scratch home and a dummy key, in a network namespace that has only loopback.
//
// Its own test is the one table of scenarios that every host must pass.
package hosttest
