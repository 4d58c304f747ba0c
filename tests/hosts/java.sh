# shellcheck shell=bash
# What the JVM hosts' host.sh files share.

java_require() {
    require_packages "${BUILD_PACKAGES[@]}" default-jdk-headless maven python3 python3-pytest
}

# Prints the release of the JDK in that folder, or 0.
jdk_release() {
    local release

    release=$(sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$1/release" 2>/dev/null) || true
    [[ -x $1/bin/javac && $release ]] || release=0
    echo "$release"
}

# link_jdk LINK RELEASE FOLDER... links to the first that has a JDK of that release or later.
link_jdk() {
    local folder

    for folder in "${@:3}"; do
        (($(jdk_release "$folder") < $2)) || { ln -sfn "$folder" "$1" && return; }
    done
    return 1
}

# require_jdk RELEASE makes build/jdk-RELEASE a link to a JDK of that release or later: the
# machine's, else Debian's, else conda-forge's. TIDEGATE_JDK=conda goes straight to the last.
require_jdk() {
    local link=$ROOT/build/jdk-$1 package=openjdk-$1-jdk-headless conda=$ROOT/build/jdk-$1-conda

    mkdir -p "$ROOT/build"
    if [[ ${TIDEGATE_JDK-} != conda ]]; then
        (($(jdk_release "$link") < $1)) || return 0
        link_jdk "$link" "$1" ${JAVA_HOME:+"$JAVA_HOME"} /usr/lib/jvm/* && return
        if [[ $(apt-cache policy "$package" 2>/dev/null) =~ Candidate:\ [0-9] ]]; then
            require_packages "$package"
            link_jdk "$link" "$1" /usr/lib/jvm/* && return
        fi
    fi
    link_jdk "$link" "$1" "$conda/lib/jvm" && return
    command -v micromamba >/dev/null ||
        fail "this needs a JDK of $1 or later: set JAVA_HOME, or put micromamba on PATH"
    say "installing conda-forge's openjdk into ${conda#"$ROOT"/}"
    rm -rf "$conda"
    quietly micromamba create -y -p "$conda" --override-channels -c conda-forge "openjdk>=$1" &&
        link_jdk "$link" "$1" "$conda/lib/jvm" && return
    rm -rf "$conda"
    fail "could not install conda-forge's openjdk"
}

# require_jars NAME GROUP:ARTIFACT:VERSION... puts those jars, and all that they need at run time,
# in build/jars/NAME. One that ends in :bom only sets versions, and a leading GROUP:ARTIFACT with no
# version is left out.
require_jars() {
    local folder=$ROOT/build/jars/$1 coordinates group artifact version kind name
    local dependencies='' boms='' exclusions=''

    [[ $(cat "$folder/fetched" 2>/dev/null) == "${*:2}" ]] && return
    say "fetching with Maven into build/jars/$1: ${*:2}"
    for coordinates in "${@:2}"; do
        IFS=: read -r group artifact version kind <<<"$coordinates"
        name="<groupId>$group</groupId><artifactId>$artifact</artifactId>"
        if [[ ! $version ]]; then
            exclusions+="<exclusion>$name</exclusion>"
        elif [[ $kind == bom ]]; then
            boms+="<dependency>$name<version>$version</version>"
            boms+="<type>pom</type><scope>import</scope></dependency>"
        else
            dependencies+="<dependency>$name<version>$version</version>"
            dependencies+="<exclusions>$exclusions</exclusions></dependency>"
        fi
    done
    rm -rf "$folder"
    mkdir -p "$folder"
    cat >"$folder/pom.xml" <<END
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.tidegate</groupId><artifactId>jars</artifactId><version>0</version>
  <dependencyManagement><dependencies>$boms</dependencies></dependencyManagement>
  <dependencies>$dependencies</dependencies>
</project>
END
    quietly mvn --batch-mode --quiet --strict-checksums --file "$folder/pom.xml" \
        -Dmaven.repo.local="$ROOT/build/jars/.maven" -Dmaven.artifact.threads=8 \
        org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
        -DincludeScope=runtime -DoutputDirectory="$folder" || fail "could not fetch ${*:2}"
    echo "${*:2}" >"$folder/fetched"
}
