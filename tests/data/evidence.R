# Writes evidence.json. Run it in this folder: Rscript evidence.R
set.seed(1)
numbers <- function(x) paste0("[", paste(signif(x, 7), collapse = ", "), "]")
entry <- function(name, ...) {
  fields <- list(...)
  lines <- sprintf('    "%s": %s', names(fields), sapply(fields, numbers))
  sprintf('  "%s": {\n%s\n  }', name, paste(lines, collapse = ",\n"))
}
support <- function(name, x, ...) {
  found <- pvclust::pvclust(x, ..., nboot = 2000, quiet = TRUE)
  edges <- found$edges
  entry(name, height = found$hclust$height, bp = edges$bp, au = edges$au, au_error = edges$se.au)
}

wine <- read.csv("wine.csv")
wine <- wine[names(wine) != "cultivar"]
cars <- scale(read.csv("mtcars.csv", row.names = 1))
states <- scale(read.csv("usarrests.csv", row.names = 1))

stability <- fpc::clusterboot(
  states, B = 2000, clustermethod = fpc::hclustCBI, method = "ward.D2", k = 4, scaling = FALSE,
  count = FALSE
)
ward <- function(x, k) list(cluster = cutree(hclust(dist(x), "ward.D2"), k))
gap <- cluster::clusGap(states, ward, K.max = 6, B = 500, d.power = 2, verbose = FALSE)$Tab

entries <- c(
  support("wine variables", wine, method.hclust = "average", method.dist = "correlation"),
  support("cars", t(cars), method.hclust = "ward.D2", method.dist = "euclidean"),
  entry("stability", labels = stability$partition, jaccard = stability$bootmean),
  entry("gap", log_within = gap[, "logW"], gap = gap[, "gap"], error = gap[, "SE.sim"])
)
writeLines(c("{", paste(entries, collapse = ",\n"), "}"), "evidence.json")
