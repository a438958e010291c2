<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <groupId>springclean</groupId>
  <artifactId>spring-driver</artifactId>
  <version>0</version>
  <description>The real Spring Session, driven line by line by springclean's tests.</description>

  <properties>
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <output>${project.basedir}/target</output>
  </properties>

  <!-- One profile for each release of Spring Session. Boot itself is not used, only its list of
       library versions that belong together. too.new names the classes that a release cannot compile. -->
  <profiles>
    <profile>
      <id>2.7.4</id>
      <properties>
        <session>2.7.4</session><boot>2.7.18</boot>
        <too.new>Jackson3|Sorted|ReactiveIndexed</too.new>
      </properties>
    </profile>
    <profile>
      <id>3.3.7</id>
      <properties>
        <session>3.3.7</session><boot>3.3.13</boot>
        <too.new>Jackson3|Sorted</too.new>
      </properties>
    </profile>
    <profile>
      <id>3.5.7</id>
      <properties>
        <session>3.5.7</session><boot>3.5.16</boot>
        <too.new>Jackson3</too.new>
      </properties>
    </profile>
    <profile>
      <id>4.1.0</id>
      <properties>
        <session>4.1.0</session><boot>4.1.0</boot>
        <too.new>none</too.new>
      </properties>
      <dependencies>
        <dependency><groupId>tools.jackson.core</groupId><artifactId>jackson-databind</artifactId></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>4.2.0</id>
      <properties>
        <session>4.2.0</session><boot>4.2.0</boot>
        <too.new>none</too.new>
      </properties>
      <dependencies>
        <dependency><groupId>tools.jackson.core</groupId><artifactId>jackson-databind</artifactId></dependency>
      </dependencies>
    </profile>
  </profiles>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.springframework.session</groupId><artifactId>spring-session-core</artifactId>
        <version>${session}</version>
      </dependency>
      <dependency>
        <groupId>org.springframework.boot</groupId><artifactId>spring-boot-dependencies</artifactId>
        <version>${boot}</version><type>pom</type><scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.springframework.session</groupId><artifactId>spring-session-data-redis</artifactId>
      <version>${session}</version>
    </dependency>
    <dependency><groupId>io.lettuce</groupId><artifactId>lettuce-core</artifactId></dependency>
    <dependency><groupId>org.springframework.security</groupId><artifactId>spring-security-core</artifactId></dependency>
    <dependency><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-databind</artifactId></dependency>
    <dependency><groupId>com.fasterxml.jackson.datatype</groupId><artifactId>jackson-datatype-jsr310</artifactId></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-jdk14</artifactId></dependency>
  </dependencies>

  <build>
    <directory>${output}/${session}</directory>
    <sourceDirectory>src</sourceDirectory>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId><version>3.13.0</version>
        <configuration>
          <excludes><exclude>%regex[.*/(${too.new})\.java]</exclude></excludes>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId><version>3.6.1</version>
        <configuration><outputFile>${project.build.directory}/classpath</outputFile></configuration>
      </plugin>
    </plugins>
  </build>
</project>
