{{- if .TLS}}
listen: [{address: "{{.Listen}}", tls: {cert: cert.pem, key: key.pem}}]
{{- else}}
listen: "{{.Listen}}"
{{- end}}
admin: "{{.Admin}}"
plugins: {cache: "{{.Dir}}/cache"}
replay: {dir: "{{.Dir}}/replay"}
{{.Top}}
routes:
  {{- range $i := .Routes}}
  - {path: /r{{$i}}/*, pool: default}
  {{- end}}
  - path: /*
    pool: default
    {{.Route}}
    {{- if .Generation}}
    response_headers: {set: {X-Generation: "{{.Generation}}"}}
    {{- end}}
pools:
  default:
    {{.Pool}}
    nodes:
      {{- range .Nodes}}
      - http://{{.}}
      {{- end}}
      {{- range .Providers}}
      - {{.}}
      {{- end}}
