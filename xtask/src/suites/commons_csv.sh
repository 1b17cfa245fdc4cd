#!/bin/sh
# `build` builds the library's JAR and the tests. `test` runs them, and prints JUnit's XML report.
# shellcheck disable=SC2046 # No source has a space in its name.
libraries=
for name in junit-jupiter-api junit-jupiter-engine junit-jupiter-params junit-platform-commons \
    junit-platform-console junit-platform-engine junit-platform-launcher junit-platform-reporting \
    open-test-reporting-events open-test-reporting-schema opentest4j apiguardian-api picocli \
    univocity-parsers commons-io commons-lang3 hamcrest; do
    libraries=$libraries:/usr/share/java/$name.jar
done
if [ "$1" = test ]; then
    status=0
    # A JVM that dies writes no report, and the last one must not stand in.
    rm -rf target/reports
    java -Xmx500m -Dfile.encoding=UTF-8 -cp "target/test-classes:target/commons-csv.jar$libraries" \
        org.junit.platform.console.ConsoleLauncher --scan-classpath target/test-classes \
        --details none --reports-dir target/reports >/dev/null || status=$?
    cat target/reports/*.xml
    exit $status
fi

compile() { javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -nowarn -proc:none -encoding UTF-8 "$@"; }
rm -rf target
compile -d target/classes $(find src/main/java -name '*.java')
jar cf target/commons-csv.jar -C target/classes .
# The tests that are left out need libraries that Debian lacks, or take minutes.
compile -d target/test-classes -cp "target/commons-csv.jar$libraries" $(find src/test/java \
    -name '*.java' ! -name 'CSVBenchmark*' ! -name 'CSVPrinterTest*' ! -name 'PerformanceTest*')
cp -r src/test/resources/. target/test-classes
