.class public Lb/a;
.super Ljava/lang/Object;
.source "SourceFile"

.method public static a()V
    .registers 1
    .line 1
    new-instance v0, Lb/a$a;
    invoke-direct {v0}, Lb/a$a;-><init>()V
    .line 2
    invoke-virtual {v0}, Lb/a$a;->run()V
    .line 3
    return-void
.end method
