# shellcheck shell=bash
# What the JVM hosts' host.sh files share.

java_require() {
    require_packages "${BUILD_PACKAGES[@]}" default-jdk-headless maven python3 python3-pytest
}

# require_jars NAME GROUP:ARTIFACT:VERSION... puts those jars, and all that they need at run time,
# in build/jars/NAME.
require_jars() {
    local folder=$ROOT/build/jars/$1 coordinates group artifact version dependencies=

    [[ $(cat "$folder/fetched" 2>/dev/null) == "${*:2}" ]] && return
    say "fetching with Maven into build/jars/$1: ${*:2}"
    for coordinates in "${@:2}"; do
        IFS=: read -r group artifact version <<<"$coordinates"
        dependencies+="<dependency><groupId>$group</groupId><artifactId>$artifact</artifactId>"
        dependencies+="<version>$version</version></dependency>"
    done
    rm -rf "$folder"
    mkdir -p "$folder"
    cat >"$folder/pom.xml" <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.tidegate</groupId><artifactId>jars</artifactId><version>0</version>
  <dependencies>$dependencies</dependencies>
</project>
END
    quietly mvn --batch-mode --quiet --strict-checksums --file "$folder/pom.xml" \
        -Dmaven.repo.local="$ROOT/build/jars/.maven" -Dmaven.artifact.threads=8 \
        org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
        -DincludeScope=runtime -DoutputDirectory="$folder" || fail "could not fetch ${*:2}"
    echo "${*:2}" >"$folder/fetched"
}
