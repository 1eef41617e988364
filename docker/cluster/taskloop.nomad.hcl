# Two servers of which one is active, and workers that run the commands. Bring a PostgreSQL database,
# and install taskloop on nodes that allow raw_exec. Tasks run as the user of Nomad's agent; where
# that is root, give each a `user`.
#
#   nomad var put nomad/jobs/taskloop token="$(openssl rand -hex 32)"
#   nomad var put nomad/jobs/taskloop/server store=postgresql://taskloop:PASSWORD@HOST/taskloop
#   nomad job run docker/cluster/taskloop.nomad.hcl
#   nomad job scale taskloop worker 5
#   nomad service info taskloop        # the addresses for --server

variable "bin_dir" {
  description = "Where taskloop is installed on each node"
  default     = "/usr/bin"
}

job "taskloop" {
  group "server" {
    count = 2

    constraint {
      distinct_hosts = true
    }

    network {
      port "grpc" {}
    }

    # It has no check: a standby's port is closed, and clients need both addresses.
    service {
      provider = "nomad"
      name     = "taskloop"
      port     = "grpc"
    }

    restart {
      delay    = "2s"
      mode     = "delay"
      attempts = 10
      interval = "1m"
    }

    task "server" {
      driver       = "raw_exec"
      kill_signal  = "SIGTERM"
      kill_timeout = "30s"

      config {
        command = "${var.bin_dir}/taskloopd"
      }

      env {
        TASKLOOP_LISTEN           = "${NOMAD_ADDR_grpc}"
        TASKLOOP_DATA_DIR         = "${NOMAD_TASK_DIR}/data"
        TASKLOOP_MAX_COMMANDS     = "0"
        TASKLOOP_SHUTDOWN_TIMEOUT = "20s"

        # Set up TLS instead, unless the cluster's network is trusted.
        TASKLOOP_ALLOW_PLAINTEXT = "1"
      }

      template {
        destination = "secrets/env"
        env         = true
        data        = <<-END
          TASKLOOP_TOKEN={{ with nomadVar "nomad/jobs/taskloop" }}{{ .token.Value | toJSON }}{{ end }}
          TASKLOOP_STORE={{ with nomadVar "nomad/jobs/taskloop/server" }}{{ .store.Value | toJSON }}{{ end }}
        END
      }

      resources {
        cpu    = 500
        memory = 512
      }
    }
  }

  group "worker" {
    count = 2

    spread {
      attribute = "${node.unique.id}"
    }

    # A worker exits if no server answers when it starts.
    restart {
      delay    = "2s"
      mode     = "delay"
      attempts = 10
      interval = "1m"
    }

    task "worker" {
      driver       = "raw_exec"
      kill_signal  = "SIGTERM"
      kill_timeout = "30s"

      config {
        command = "${var.bin_dir}/taskloop"
        args    = ["worker", "--commands", "--slots", "4"]
      }

      # When a server moves, each worker finishes what it is running and starts again.
      template {
        destination = "secrets/env"
        env         = true
        data        = <<-END
          TASKLOOP_TOKEN={{ with nomadVar "nomad/jobs/taskloop" }}{{ .token.Value | toJSON }}{{ end }}
          TASKLOOP_SERVER={{ range $i, $server := nomadService "taskloop" }}{{ if $i }},{{ end }}{{ .Address }}:{{ .Port }}{{ end }}
        END
      }

      resources {
        cpu    = 500
        memory = 256
      }
    }
  }
}
