package admin

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed dashboard
var dashboardFiles embed.FS

func dashboard() http.Handler {
	files, _ := fs.Sub(dashboardFiles, "dashboard") // which is a valid path
	return http.FileServerFS(files)
}
