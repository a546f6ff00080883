# paddock's policy: where an agent may write, what it may not read, and which
# commands need a person. Every key is optional, and edits apply at once.
#
# Always on, with no entry here: the workspace is writable and the rest is
# read-only; ~/.ssh, ~/.aws and the other credential stores are fenced; variables
# named like keys, tokens and passwords are removed.

# Trusted directories, writable without a prompt. `paddock trust DIR` adds one.
allowedDirs:
  # - ~/shared
  # - /srv/builds/*/out
  # - {path: ~/notes, workspaces: [~/code/blog]}

# Fenced paths. A pattern with no separator is a name, at any depth.
noRead:
  - pattern: '.env{,.*}' # .env, .env.local, ...
    except:
      # Templates, which hold no secrets and which git usually tracks.
      - '.env*.{example,sample,template,dist,defaults,schema}'
      # Dependency folders, whose packages ship such files as test data.
      - '**/{node_modules,vendor,.venv,venv,site-packages}/**'
      # A Python environment that is itself named .env.
      - '**/.env/{bin,lib,lib64,include,share,Scripts,Lib,pyvenv.cfg}'
  # - ~/Documents/contracts
  # - {pattern: '*.pem', action: ask}

# Reopen part of a built-in or wider fence.
# allowRead: [~/.ssh/known_hosts]

# Read-only, even in the workspace or a trusted directory.
# noWrite: ['**/generated']

# For each command, the last rule that matches decides.
# commands:
#   rules:
#     - {pattern: 'go test*', action: allow}
#     - {pattern: 'git push*', action: ask}

# network: none              # the sandbox's own loopback only
# sockets: [/run/docker.sock] # host Unix sockets to let in
# keepEnv: [NPM_TOKEN]        # secret variables to pass on
